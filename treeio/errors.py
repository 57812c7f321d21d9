"""The errors that treeio raises. Each message says where the trouble is, what it is and what to do."""


class TreeioError(Exception):
    """The base of every error that treeio raises on purpose."""


class ModelFormatError(TreeioError, ValueError):
    """A file or object is not a usable model."""


class InputError(TreeioError, ValueError):
    """A table or an option does not fit the model."""


class ConversionError(TreeioError, ValueError):
    """The target format cannot express this model."""


class Float32Warning(UserWarning):
    """A saved model rounds its inputs to float32, where the original does not."""
