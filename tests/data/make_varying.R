# Writes varying.json from R's np. Run it in this folder: Rscript make_varying.R
library(np)
options(np.messages = FALSE)
wage <- read.csv("wage1.csv")
wage$woman <- as.numeric(wage$female == "Female")
at <- c(1, 4.5, 13, 26, 40, 48)
numbers <- function(values) paste0("[", paste(sprintf("%.17g", values), collapse = ", "), "]")

case <- function(by, bw, kernel) {
  x <- wage[by]
  bws <- npscoefbw(xdat = x, ydat = wage$lwage, zdat = wage["exper"], bws = bw, ckertype = kernel,
                   bandwidth.compute = FALSE)
  fit <- npscoef(bws, txdat = x, tydat = wage$lwage, tzdat = wage["exper"], iterate = FALSE,
                 exdat = x[seq_along(at), , drop = FALSE], ezdat = data.frame(exper = at),
                 betas = TRUE, errors = FALSE)
  call <- sprintf("R np %s: npscoef(lwage ~ %s | exper, bws=%g, ckertype=%s, betas=TRUE, iterate=FALSE)",
                  packageVersion("np"), paste(by, collapse = " + "), bw, kernel)
  sprintf('{"by": ["%s"], "bw": %g, "kernel": "%s", "at": %s, "betas": [%s], "source": "%s"}',
          paste(by, collapse = '", "'), bw, kernel, numbers(at),
          paste(apply(coef(fit), 2, numbers), collapse = ", "), call)
}

cases <- c(case("woman", 3, "gaussian"), case(c("woman", "educ"), 5, "gaussian"),
           case("educ", 4, "epanechnikov"))
cv <- npscoefbw(xdat = wage["woman"], ydat = wage$lwage, zdat = wage["exper"], bwmethod = "cv.ls",
                optim.reltol = 1e-14)
writeLines(c('{"fits": [', paste(cases, collapse = ",\n"), "],",
             sprintf('"cv": {"bw": %.17g, "source": "R np %s: npscoefbw(lwage ~ woman | exper, bwmethod=cv.ls, optim.reltol=1e-14)"}}',
                     cv$bw, packageVersion("np"))), "varying.json")
