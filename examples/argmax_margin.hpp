// argmax_margin, as an operator of your own. own_operator.cu includes this text, and
// own_operators.py reads it.
template <class T>
struct ArgmaxMargin {
  using Input = T;
  using Output = mf::Tuple<int64_t, T>;
  struct State {
    T best;
    T second;
    int64_t index;
  };

  __host__ __device__ State identity() const { return lift(mf::math::lowest<T>(), -1); }
  __host__ __device__ State lift(T x, int64_t i) const { return {x, mf::math::lowest<T>(), i}; }
  __host__ __device__ State combine(State a, State b) const {
    using mf::math::isnan, mf::math::max, mf::math::min;
    const int64_t index = a.best >= b.best || isnan(a.best) ? a.index : b.index;
    return {max(a.best, b.best), max(min(a.best, b.best), max(a.second, b.second)), index};
  }
  __host__ __device__ Output finish(State s) const {
    return {s.index, s.best == s.second ? 0 : s.best - s.second};
  }
};
