"""Google's Gemini API."""

from typing import TYPE_CHECKING

from solpi.providers.api import Api

if TYPE_CHECKING:
    from pydantic_ai.models import Model


class Gemini(Api):
    """It needs no `sights`: its models give coordinates in thousandths of an image's sides."""

    name = "google"
    family = "gemini-"
    key_names = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    def model(self, name: str, key: str, base_url: str | None) -> "Model":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(name, provider=GoogleProvider(api_key=key, base_url=base_url))
