# Prints numbers as JSON, with the versions that made them.
json <- function(x) if (is.list(x)) paste0("{", paste0('\n"', names(x), '": ', sapply(x, json), collapse = ","), "}") else
  if (is.character(x)) paste0('"', x, '"') else paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
write_json <- function(packages, values) {
  origin <- paste(c(R.version.string, paste(packages, sapply(packages, function(p) format(packageVersion(p))))), collapse = ", ")
  cat(json(c(list(origin = origin), values)), "\n", sep = "")
}
