"""What the tests share: the definition of every result, the back ends, and inputs."""
