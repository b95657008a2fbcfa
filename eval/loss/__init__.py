"""`deepvque.Loss`: an example of training with it, and its speed."""
