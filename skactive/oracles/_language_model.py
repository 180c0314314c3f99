"""An oracle that asks a language model."""

import asyncio
import os
import re
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from skactive._input.oracle import StopLabeling, wait_for
from skactive._record.request import BuiltInOracle, Request
from skactive._utils.parameters import check_integer
from skactive.oracles._display import call_display, read_choices, rows_with_ids
from skactive.oracles._language_model_prompt import Prompt, as_json

_MOST_SKIPS_IN_A_ROW = 50
# After an error or Ctrl-C, the replies on their way are awaited this long: they are paid for.
_GRACE_SECONDS = 5
# The client retries a request this often, waiting as the server asks or else for about 7 s in all.
_CLIENT_RETRIES = 4
# A request is given up once that has failed this often while no other request was answered.
_MOST_FAILURES = 4
_TIMEOUT_SECONDS = 120
# The statuses with which a server may answer a row that is too long, or that its filter blocks.
_ABOUT_THE_ROW = (400, 413, 422, 500)
# A token has at least one byte. This allows for the markers that a server puts around a message.
_TOKENS_AROUND_A_MESSAGE = 50


class LanguageModelOracle(BuiltInOracle):
    """Ask a language model for labels, on any server with OpenAI's chat API.

    Each row is one request. A reply that names no class is tried once more, and is then a skip.
    A server that keeps failing raises ``ConnectionError``. It needs the extra ``llm``.
    See :ref:`language_model`.

    Parameters
    ----------
    model : str
        The model's name on the server, and the labeler of its answers in a store.
    classes : array-like or dict
        The classes or tags. A dict gives each one a description.
    base_url : str
        The server's address, such as ``"http://localhost:11434/v1"``. Rows go nowhere else.
    guidelines : str, default=""
        What you would tell a person about the task.
    examples : list of (row, label), default=()
        Shown to the model before each row.
    display : callable, default=None
        ``display(row)`` returns the text to send for a row, as for :class:`ConsoleOracle`.
    tags : bool, default=False
        Whether a direct call returns tags. A learner or an audit says which it needs.
    max_tokens : int, default=None
        The most tokens that this object may use in this process. It raises
        :class:`~skactive.StopLabeling` before a request that could exceed them.
    max_concurrent : int, default=16
        The most requests that are under way at once.
    api_key_env : str, default="OPENAI_API_KEY"
        The environment variable with the key. A local server needs none.
    options : dict, default=None
        Further fields of each request, over ``{"temperature": 0, "max_tokens": 1000}``.

    Attributes
    ----------
    usage : collections.Counter
        The "calls" that were answered so far, and their "input_tokens" and "output_tokens".
    """

    _is_model = _gives_tags = True

    def __init__(
        self,
        model: str,
        classes: Any,
        *,
        base_url: str,
        guidelines: str = "",
        examples: Any = (),
        display: Callable | None = None,
        tags: bool = False,
        max_tokens: int | None = None,
        max_concurrent: int = 16,
        api_key_env: str = "OPENAI_API_KEY",
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if find_spec("openai") is None:
            message = 'LanguageModelOracle needs an extra: pip install "skactive[llm]"'
            raise ModuleNotFoundError(message, name="openai")
        if not (isinstance(model, str) and model.strip()):
            raise ValueError(f"model must be the model's name on the server; got {model!r}.")
        # Without an address, the client would fall back on OPENAI_BASE_URL or on OpenAI's own.
        if not (isinstance(base_url, str) and re.fullmatch(r"https?://[^\s@?/][^\s@?]*", base_url)):
            raise ValueError(
                "base_url must be the server's address, such as 'http://localhost:11434/v1', with "
                "no password or query. The key goes in an environment variable."
            )
        check_integer(max_tokens, "max_tokens", least=0, also=(None,))
        check_integer(max_concurrent, "max_concurrent", least=1)
        described = classes if isinstance(classes, Mapping) else {}
        self.classes = read_choices(list(described) or classes, display)
        self.display, self.tags = display, tags
        self.max_tokens, self.max_concurrent = max_tokens, max_concurrent
        descriptions = {label: described.get(label) for label in self.classes}
        self._prompt = Prompt(descriptions, guidelines, examples)
        # Neither a connection nor the key is kept, so that the oracle can be pickled.
        self._labeler, self._base_url, self._api_key_env = model, base_url, api_key_env
        limit = (
            "max_completion_tokens" if "max_completion_tokens" in (options or {}) else "max_tokens"
        )
        self._options = {"temperature": 0, limit: 1000, **(options or {})}
        self._longest_reply = self._options[limit]
        check_integer(self._longest_reply, f"The option {limit}", least=1)
        self.usage: Counter[str] = Counter()
        self._tokens_under_way = self._n_skips_in_a_row = 0

    def _answer(self, request: Request) -> None:
        has_tags = self.tags if request.has_tags is None else request.has_tags
        waiting = {
            offset: as_json(call_display(self.display, row, row_id) if self.display else row)
            for offset, (row, row_id) in enumerate(rows_with_ids(request, self.display))
        }
        wait_for(self._ask_all(replace(request, has_tags=has_tags), waiting))

    async def _ask_all(self, request: Request, waiting: dict[int, str]) -> None:
        async def work() -> None:
            while waiting:
                offset = next(iter(waiting))
                await self._ask(client, request.only([offset]), waiting.pop(offset))

        async with self._client() as client:
            workers = [asyncio.create_task(work()) for _ in range(self.max_concurrent)]
            try:
                await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
            finally:
                waiting.clear()
                await asyncio.wait(workers, timeout=_GRACE_SECONDS)
                for worker in workers:
                    worker.cancel()
                outcomes = await asyncio.gather(*workers, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome

    async def _ask(self, client: Any, request: Request, row: str) -> None:
        """Ask about the request's one row, and record the answer."""
        has_tags, label = bool(request.has_tags), None
        for is_retry in (False, True):
            messages = self._prompt.messages(row, has_tags, is_retry)
            reply, status = await self._keep_trying(client, messages)
            # A failure is the row's own only if an empty row gets a reply.
            empty = self._prompt.messages('""', has_tags, is_retry)
            if status in _ABOUT_THE_ROW and (await self._keep_trying(client, empty))[1] == 200:
                warnings.warn(f"The server refuses a row, so it is skipped: {reply}", stacklevel=1)
                break
            if status != 200:
                raise ConnectionError(
                    f"{self._base_url} gives no answer for {self._labeler}. {reply}"
                )
            if (label := self._prompt.read(reply, has_tags)) is not None:
                break
        request.keep([label])
        self._n_skips_in_a_row = self._n_skips_in_a_row + 1 if label is None else 0
        if self._n_skips_in_a_row == _MOST_SKIPS_IN_A_ROW:
            self._n_skips_in_a_row = 0
            raise ValueError(
                f"{self._labeler} named no class for {_MOST_SKIPS_IN_A_ROW} rows in a row, so the "
                f"job was ended. The last reply was {reply[:200]!r}."
            )

    async def _keep_trying(self, client: Any, messages: list) -> tuple[str, int]:
        """Return the reply and 200, or the reason for the last failure and its status, if any."""
        import openai

        n_failures = 0
        while True:
            n_calls, options = self.usage["calls"], self._options
            try:
                return self._without_key(await self._send(client, messages)), 200
            except openai.APIStatusError as error:
                status, refused = error.status_code, error.param
                reason = self._without_key(f"Status {status}: {error.body}")
                is_final = status < 500 and status not in (408, 409, 429)
            except (openai.APIError, ValueError) as error:
                status, refused = 0, None
                reason = self._without_key(f"{error} {error.__cause__ or ''}")
                # A server that has never answered probably has another address.
                is_final = isinstance(error, openai.APIConnectionError) and not n_calls
            # OpenAI's reasoning models take no temperature, and have another name for the limit.
            if refused in ("temperature", "max_tokens") and refused in options:
                self._options = {name: it for name, it in self._options.items() if name != refused}
                if refused == "max_tokens":
                    self._options["max_completion_tokens"] = self._longest_reply
                continue
            n_failures += self.usage["calls"] == n_calls
            if is_final or n_failures == _MOST_FAILURES:
                return reason.strip()[:500], status

    async def _send(self, client: Any, messages: list[dict]) -> str:
        most_input = sum(len(it["content"].encode()) + _TOKENS_AROUND_A_MESSAGE for it in messages)
        most = most_input + self._longest_reply
        while (cap := self.max_tokens) is not None:
            n_used = self.usage["input_tokens"] + self.usage["output_tokens"]
            if n_used + self._tokens_under_way + most <= cap:
                break
            if not self._tokens_under_way:
                raise StopLabeling(
                    f"{n_used:,} tokens are used, and the next request could take {most:,} more, "
                    f"which would exceed the cap of {cap:,}."
                )
            await asyncio.sleep(0.02)
        self._tokens_under_way += most
        try:
            response = await client.chat.completions.create(
                model=self._labeler, messages=messages, extra_body=self._options
            )
        finally:
            self._tokens_under_way -= most
        choice = (getattr(response, "choices", None) or [None])[0]
        if getattr(choice, "message", None) is None:
            raise ValueError(f"Its response is no chat completion: {response}")
        text = str(choice.message.content or "")
        self.usage.update(
            calls=1,
            input_tokens=getattr(response.usage, "prompt_tokens", None) or most_input,
            output_tokens=getattr(response.usage, "completion_tokens", None) or len(text.encode()),
        )
        if choice.finish_reason == "length" and not text.strip():
            raise ConnectionError(
                f"{self._labeler} used all the tokens of a reply for thinking. Allow it more, with "
                'options={"max_tokens": 8000} or the command\'s --option max_tokens 8000.'
            )
        return text

    def _client(self) -> Any:
        import openai

        if not (self._key().isascii() and self._key().isprintable()):
            raise ValueError("The key in the environment has a character that no key can have.")
        # A redirect, or a proxy for a local server, would take rows to an address of its own.
        is_local = urlsplit(self._base_url).hostname in ("localhost", "127.0.0.1", "::1")
        return openai.AsyncOpenAI(
            base_url=self._base_url,
            api_key=self._key() or "none",  # the client refuses an empty one
            max_retries=_CLIENT_RETRIES,
            timeout=openai.Timeout(_TIMEOUT_SECONDS, connect=5),
            http_client=openai.DefaultAsyncHttpxClient(
                follow_redirects=False, trust_env=not is_local
            ),
        )

    def _key(self) -> str:
        return os.environ.get(self._api_key_env, "").strip()

    def _without_key(self, text: str) -> str:
        """Hide the key, which a server may quote. A short one is a placeholder, or a plain word."""
        return text.replace(self._key(), "[key]") if len(self._key()) >= 8 else text

    def __repr__(self) -> str:
        url = self._base_url
        return f"LanguageModelOracle({self._labeler!r}, {self.classes!r}, base_url={url!r})"
