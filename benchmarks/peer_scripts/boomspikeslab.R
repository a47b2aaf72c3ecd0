# Sample with BoomSpikeSlab under a g-prior with g = n, on standardised data with the response y.
# Arguments: data, result, prior inclusion probability, iterations, seeds. One row is one seed.
suppressPackageStartupMessages(library(BoomSpikeSlab))
arguments <- commandArgs(trailingOnly = TRUE)
data <- read.csv(arguments[1])
probability <- as.numeric(arguments[3])
iterations <- as.integer(arguments[4])

sample_inclusion <- function(seed) {
  seconds <- system.time(
    fit <- lm.spike(
      y ~ ., niter = iterations, data = data, ping = 0, seed = seed,
      prior.information.weight = 1, diagonal.shrinkage = 0,
      prior.inclusion.probabilities = c(1, rep(probability, ncol(data) - 1))
    )
  )[["elapsed"]]
  c(seconds = seconds, colMeans(fit$beta[-seq_len(iterations %/% 10), -1] != 0))
}

write.csv(t(sapply(as.integer(arguments[-(1:4)]), sample_inclusion)), arguments[2], row.names = FALSE)
