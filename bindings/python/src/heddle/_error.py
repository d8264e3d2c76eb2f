class Error(RuntimeError):
    """A model, option, tensor or file that Heddle cannot use. The message names the cause."""


class CancelledError(Error):
    """`Context.cancel` ended the call."""
