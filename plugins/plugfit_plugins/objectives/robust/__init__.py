"""What `huber`, `cauchy` and `l1` share: standardised residuals and sandwich errors."""
