"""Labels, augmentation, training and evaluation."""
