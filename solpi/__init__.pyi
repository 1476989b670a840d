from .core.errors import (
    InputError as InputError,
    Refused as Refused,
    SolpiError as SolpiError,
    Unavailable as Unavailable,
)
from .core.options import (
    Command as Command,
    Endpoint as Endpoint,
    Glob as Glob,
    ModelName as ModelName,
    Options as Options,
    ProjectFiles as ProjectFiles,
    Regex as Regex,
    Script as Script,
    Size as Size,
    doc as doc,
    listed as listed,
    size_in_bytes as size_in_bytes,
)
from .core.tool import Tool as Tool
from .core.transcript import (
    Call as Call,
    Digest as Digest,
    Image as Image,
    Item as Item,
    Notice as Notice,
    Part as Part,
    Reply as Reply,
    Request as Request,
    Result as Result,
    Usage as Usage,
    User as User,
)
from .history.view import View as View
from .hosts.loop.agent import Outcome as Outcome
from .library import Saver as Saver, run as run
from .stage import Context as Context, Lossless as Lossless, Proposal as Proposal, Stage as Stage

__version__: str
