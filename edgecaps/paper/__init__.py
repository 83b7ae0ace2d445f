"""The paper's Table 1, trained and measured again, with the comparisons that it leaves out."""
