"""AG-UI and the Vercel AI SDK's protocol, told from the committed stream. No agent runs here.

A request becomes a `Turn`. `telling` follows the reply as Pydantic AI events, which the library's
own event streams turn into each protocol's wire form.
"""
