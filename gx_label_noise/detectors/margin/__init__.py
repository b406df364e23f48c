"""Large-margin mislabel detection (Rosales, Fung and Tong), one file per solver."""
