# Writes effects_values.json, so that the tests need no R:
#   Rscript effects_values.R > effects_values.json
# The data is MASS's birthwt and menarche. The survey design is made up from the rows' numbers.
suppressMessages({library(MASS); library(marginaleffects); library(survey); library(sandwich); library(rms)})
tight <- glm.control(epsilon = 1e-14, maxit = 100)
pair <- function(table) list(estimate = table$estimate, std_error = table$std.error)
d <- transform(birthwt, race = factor(race))
m <- glm(low ~ age + I(age^2) + log(lwt) + race * smoke, binomial, d, control = tight)
changes <- function(...) pair(avg_comparisons(m, ..., numderiv = "richardson"))
risks <- function(...) pair(avg_predictions(m, ..., type = "response", numderiv = "richardson"))

surveyed <- function(design) {
  fit <- svyglm(low ~ gappy + smoke, design, family = quasibinomial(), control = tight)
  table <- coef(summary(fit))
  list(bse = table[, 2], pvalues = table[, 4])
}
i <- seq_len(nrow(d))
d <- transform(d, gappy = ifelse(i %% 7 == 0, NA, lwt), unit = i %% 14, w = 1 + i %% 5, wave = i %% 25,
               size = 100 * as.integer(race))
strata <- svydesign(~1, strata = ~race, weights = ~w, fpc = ~size, data = d)
nested <- svydesign(~unit, strata = ~race, weights = ~w, data = d, nest = TRUE)
plain <- glm(low ~ lwt + smoke, binomial, d, control = tight)
grouped <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, menarche, control = tight)
set.seed(1)
scored <- lrm(low ~ age + lwt + smoke + ui, d, x = TRUE, y = TRUE)
checked <- validate(scored, B = 2000)

values <- list(
  slopes = pair(avg_slopes(m, eps = 1e-4, numderiv = "richardson")),
  slopes_by = pair(avg_slopes(m, variables = "lwt", by = "race", eps = 1e-4, numderiv = "richardson")),
  difference = changes(), lnratio = changes(comparison = "lnratioavg"), lnor = changes(comparison = "lnoravg"),
  between = changes(variables = list(age = c(20, 30))),
  robust = changes(variables = "smoke", vcov = vcovHC(m, "HC3")),
  by_race = risks(by = "race"), standardised = risks(variables = "smoke"),
  drop1 = drop1(m, scope = attr(terms(m), "term.labels"), test = "LRT")$LRT[-1],
  strata = surveyed(strata), nested = surveyed(nested), domain = surveyed(subset(nested, age > 22)),
  clusters = surveyed(svydesign(~unit, weights = ~w, fpc = rep(0.2, nrow(d)), data = d)),
  two_way = sqrt(diag(vcovCL(plain, cbind(d$age, d$wave), type = "HC1"))),
  grouped = c(deviance(grouped), sum(residuals(grouped, "pearson")^2) / df.residual(grouped)),
  optimism = checked[c("Dxy", "B", "Slope"), "optimism"] / c(2, 1, 1))

source("json.R")
write_json(c("marginaleffects", "survey", "sandwich", "rms"), values)
