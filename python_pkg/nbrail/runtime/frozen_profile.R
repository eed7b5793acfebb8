# R's profile in a run of a deployed version: source() prefers the copy that holds this file.
local({
  copy <- dirname(Sys.getenv("R_PROFILE_USER"))
  own <- Sys.getenv("NBRAIL_R_PROFILE")
  if (nzchar(own)) Sys.setenv(R_PROFILE_USER = own) else Sys.unsetenv("R_PROFILE_USER")

  frozen_source <- function(file, ...) {
    call <- match.call(base::source, sys.call(), envir = parent.frame())
    call[[1]] <- quote(base::source)
    if (!missing(file)) call$file <- file
    if (!missing(file) && is.character(file) && length(file) == 1) {
      folder <- normalizePath(dirname(file), mustWork = FALSE)
      if (!startsWith(folder, "/")) folder <- file.path(getwd(), folder)
      frozen <- paste0(copy, folder, "/", basename(file))
      if (file.exists(frozen)) {
        call$file <- frozen
        if (isTRUE(eval.parent(call$chdir))) {
          call$chdir <- FALSE
          earlier <- setwd(folder)
          on.exit(setwd(earlier))
        }
      }
    }
    eval.parent(call)
  }
  attach(list(source = frozen_source), name = "nbrail", warn.conflicts = FALSE)

  # The one that R would have read.
  profiles <- Filter(file.exists, if (nzchar(own)) own else c(".Rprofile", "~/.Rprofile"))
  if (length(profiles)) base::source(profiles[1])
})
