FROM python:3.11-slim

# "s3" alone builds a much smaller image, which supports everything except fine-tuning transformers.
ARG EXTRAS=s3,train
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt "/source[${EXTRAS}]" \
    && useradd --uid 1000 --create-home dissensus \
    && install --directory --owner dissensus --mode 700 /data \
    && install --directory --owner dissensus /secrets

# A new volume inherits the owner of the directory that it is mounted on.
USER dissensus
ENV DISSENSUS_HOME=/data HF_HOME=/data/hub PYTHONUNBUFFERED=1
WORKDIR /data
EXPOSE 8000
CMD ["dissensus", "serve", "--host", "0.0.0.0"]
