# The default recipe for posts that are not in English, or not only. Twice the encoding time.
model:
  encoder:
    name: transformer
    model: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    pooling: mean
    window: 128
