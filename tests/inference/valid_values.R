# Writes valid_values.json, so that the tests need no R:
#   Rscript valid_values.R > valid_values.json
# The data is MASS's birthwt. The survey design is made up from the rows' numbers.
suppressMessages({library(MASS); library(splines); library(rms); library(car); library(survey)})
source("json.R")
tight <- glm.control(epsilon = 1e-14, maxit = 100)
i <- seq_len(nrow(birthwt))
d <- transform(birthwt, race = factor(race), unit = i %% 14, size = 100 * race, spike = pmax(lwt - 110, 0))
slopes <- function(term, rows = d) coef(glm(reformulate(term, "low"), binomial, rows, control = tight))
crossed <- glm(low ~ race * smoke + age * ui, binomial, d, control = tight)
design <- svydesign(~unit, strata = ~race, fpc = ~size, data = d, nest = TRUE)
implied <- svyglm(low ~ lwt + smoke, design, family = quasibinomial(), control = tight)
means <- svyby(~low, ~smoke, design, svymean)
write_json(c("rms", "car", "survey"), list(
  splines = list(
    "ns(age, 3)" = slopes("ns(age, 3)"), "ns(lwt, df=1)" = slopes("ns(lwt, df = 1)"),
    "ns(spike, 5)" = slopes("ns(spike, 5)"),
    "ns(lwt, knots=[110, 140], boundary_knots=[95, 180])" = slopes("ns(lwt, knots = c(110, 140), Boundary.knots = c(95, 180))"),
    "rcs(age, 3)" = slopes("rcs(age, 3)"), "rcs(lwt)" = slopes("rcs(lwt, 5)"), "rcs(lwt, 7)" = slopes("rcs(lwt, 7)"),
    "rcs(spike, 4)" = slopes("rcs(spike, 4)"), "rcs(age, [18, 24, 31])" = slopes("rcs(age, c(18, 24, 31))")),
  small = slopes("rcs(lwt, 4)", d[i %% 3 == 0, ]),
  wald = Anova(crossed, test.statistic = "Wald")$Chisq, lr = Anova(crossed)$"LR Chisq",
  implied = list(params = coef(implied), bse = SE(implied)),
  means = list(estimate = coef(means), std_error = SE(means))))
