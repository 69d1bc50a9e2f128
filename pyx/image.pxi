# Images: decoding and compiled transform plans.
