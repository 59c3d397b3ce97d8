"""Value decomposition networks (VDN; Sunehag et al. 2018): deep Q-learning for a team."""
