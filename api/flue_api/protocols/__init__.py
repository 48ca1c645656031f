"""Other clients' protocols, served from the stored stream. No agent runs here.

Each protocol turns its request into messages and answers, which go through `flue_api.admission` and
`flue_api.answering`. `ReplyReader` then follows the reply as `events`, and the protocol's
`Translator` writes those in its own form.
"""
