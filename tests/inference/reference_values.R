# Writes reference_values.json, so that the tests need no R:
#   Rscript reference_values.R > reference_values.json
# The data is MASS's birthwt (Hosmer and Lemeshow 1989) and menarche (Milicer and Szczotka 1966).
suppressMessages({library(MASS); library(sandwich); library(logistf)})
tight <- glm.control(epsilon = 1e-14, maxit = 100)
errors <- function(v) sqrt(diag(v))
hc <- function(fit) sapply(c("HC0", "HC1", "HC2", "HC3"), function(t) errors(vcovHC(fit, type = t)), simplify = FALSE)
penalised <- function(formula) {
  fit <- logistf(formula, birthwt, control = logistf.control(maxit = 500, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10),
                 plcontrol = logistpl.control(maxit = 5000, lconv = 1e-10, xconv = 1e-10))
  list(params = coef(fit), bse = errors(vcov(fit)), lower = fit$ci.lower, upper = fit$ci.upper, pvalues = fit$prob,
       llr = 2 * (fit$loglik["full"] - fit$loglik["null"]))
}

plain <- glm(low ~ age + lwt + smoke + ht, binomial, birthwt, control = tight)
limits <- confint(profile(plain, del = 0.02, maxsteps = 400))
grouped <- glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, menarche, control = tight)
birthwt$heavy <- as.numeric(birthwt$lwt > 200)  # none of these has a low birth weight
pair <- logistftest(logistf(low ~ age + smoke + heavy, birthwt), test = ~ smoke + heavy - 1,
                    control = logistf.control(maxit = 500, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10))
values <- list(
  firth_pair = list(pvalue = pair$prob),
  plain = c(hc(plain), list(cluster = errors(vcovCL(plain, birthwt$age, type = "HC1")), lower = limits[, 1],
                            upper = limits[, 2], cooks = cooks.distance(plain)[1:5])),
  grouped = c(hc(grouped), list(params = coef(grouped), bse = errors(vcov(grouped)), aic = AIC(grouped),
                                deviance = residuals(grouped)[1:5], leverage = hatvalues(grouped)[1:5])),
  firth = penalised(low ~ age + lwt + smoke + ht),
  firth_separated = penalised(low ~ age + heavy))

json <- function(x) if (is.list(x)) paste0("{", paste0('\n"', names(x), '": ', sapply(x, json), collapse = ","), "}") else
  if (is.character(x)) paste0('"', x, '"') else paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
origin <- paste0(R.version.string, ", sandwich ", packageVersion("sandwich"), ", logistf ", packageVersion("logistf"))
cat(json(c(list(origin = origin), values)), "\n", sep = "")
