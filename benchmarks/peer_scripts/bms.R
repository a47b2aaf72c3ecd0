# Enumerate every model with BMS. Arguments: data, result, runs. One row of the result is one run.
suppressPackageStartupMessages(library(BMS))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])

enumerate <- function(run) {
  seconds <- system.time(
    fit <- bms(data, mcmc = "enumerate", g = "UIP", mprior = "uniform", user.int = FALSE)
  )[["elapsed"]]
  c(seconds = seconds, coef(fit, order.by.pip = FALSE)[, "PIP"])
}

write.csv(t(sapply(seq_len(as.integer(arguments[3])), enumerate)), arguments[2], row.names = FALSE)
