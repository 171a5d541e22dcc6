repo:
  namespace: mpisample
