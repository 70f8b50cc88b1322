"""monofold inside PyTorch. Importing `adapter` registers the operators in `torch.ops.monofold`."""
