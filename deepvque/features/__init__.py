"""The two measurements of a pair: MS-SSIM and the distance between encoder features."""
