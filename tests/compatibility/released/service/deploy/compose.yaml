services:
  vllm:
    image: vllm/vllm-openai:v0.8.5
    command: --model m --enable-prefix-caching
    ports: ["8000:8000"]
  # cachelint: ignore[CL405] serves one customer
  private:
    image: vllm/vllm-openai:v0.8.5
    command: --model m --enable-prefix-caching
    ports: ["8001:8000"]
