# Sample an ordered probit with MCMCpack, which does no selection, of y on every other column.
# Arguments: data, result, step of the cutpoints' proposal, draws, seed. One row is one draw.
suppressPackageStartupMessages(library(MCMCpack))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
settings <- as.numeric(arguments[-(1:2)])

seconds <- system.time(
  draws <- MCMCoprobit(
    y ~ ., data = data, burnin = 500, tune = settings[1], mcmc = settings[2], seed = settings[3]
  )
)[["elapsed"]]

write.csv(cbind(seconds = seconds, as.matrix(draws)), arguments[2], row.names = FALSE)
