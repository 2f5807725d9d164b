# Writes responses.json. Run it in this folder: Rscript make_responses.R
library(locfit)
library(quantreg)

wage1 <- read.csv("wage1.csv")
wage1$woman <- as.numeric(wage1$female == "Female")
wage1$wage <- exp(wage1$lwage)
engel <- read.csv("engel.csv")
mcycle <- read.csv("mcycle.csv")
cps71 <- read.csv("cps71.csv")

case <- function(package, call, ...) {
  fit <- eval(parse(text = call))
  found <- if (package == "locfit") {
    list(at = lfknots(fit)[, 1], values = predict(fit))
  } else {
    list(at = fit$xx, values = fit$fv)
  }
  c(list(source = paste(package, packageVersion(package)), call = call, ...), found)
}

cases <- list()
for (model in list(c("woman", "binomial", "logit"), c("numdep", "poisson", "log"), c("wage", "gamma", "log"))) {
  for (degree in 0:2) {
    call <- sprintf(
      "locfit(%s ~ lp(exper, h = 14, deg = %d), wage1, family = '%s', link = '%s', kern = 'tcub', ev = c(3, 12, 25.5, 44), maxit = 100)",
      model[1], degree, model[2], model[3]
    )
    cases <- c(cases, list(case("locfit", call, y = model[1], family = model[2], degree = degree)))
  }
}
for (model in list(c("engel", "income", "foodexp", 800), c("mcycle", "times", "accel", 2), c("cps71", "age", "logwage", 4))) {
  for (q in c(0.1, 0.5, 0.9)) {
    call <- sprintf("with(%s, lprq(%s, %s, h = %s, tau = %s, m = 30))", model[1], model[2], model[3], model[4], q)
    cases <- c(cases, list(case("quantreg", call, data = model[1], x = model[2], y = model[3], bw = as.numeric(model[4]), q = q)))
  }
}
writeLines(jsonlite::toJSON(cases, auto_unbox = TRUE, digits = 12, pretty = TRUE), "responses.json")
