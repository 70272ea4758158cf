"""Pipelines made with real libraries and fake models, and one behind HTTP."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

ACCURACY, HITS = "pipeline.all.accuracy", "pipeline.retrieval.hit_rate"

# Each holds the texts of doors 0 to 8, and its fake model reads the code off its prompt.
LIBRARIES = r"""
import re

TEXTS = [f"Door {n} opens with code{n}x." for n in range(9)]

def read(prompt):
    door = re.findall(r"door (\d+)\?", prompt)[-1]
    return f"code{door}x" if f"code{door}x" in prompt else "I don't know."

def embed(text):
    return [0.1, *(float(str(n) in re.findall(r"\d+", text)) for n in range(12))]

def langchain():
    from langchain_core.embeddings import Embeddings
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableParallel, RunnablePassthrough
    from langchain_core.vectorstores import InMemoryVectorStore

    class Embedder(Embeddings):
        def embed_query(self, text): return embed(text)
        def embed_documents(self, texts): return list(map(embed, texts))

    class Chat(BaseChatModel):
        @property
        def _llm_type(self): return "fake"
        def _generate(self, messages, stop=None, run_manager=None, **more):
            usage = {"input_tokens": 30, "output_tokens": 2, "total_tokens": 32}
            message = AIMessage(read(messages[-1].content), usage_metadata=usage)
            return ChatResult(generations=[ChatGeneration(message=message)])

    store = InMemoryVectorStore.from_texts(TEXTS, Embedder())
    steps = RunnableParallel(
        context=store.as_retriever(search_kwargs={"k": 2}), question=RunnablePassthrough()
    )
    return steps.assign(answer=ChatPromptTemplate.from_template("{context} {question}") | Chat())

def llama_index():
    from llama_index.core import Settings, VectorStoreIndex
    from llama_index.core.embeddings import MockEmbedding
    from llama_index.core.llms import CompletionResponse, MockLLM
    from llama_index.core.schema import TextNode

    class Embedder(MockEmbedding):
        def _get_text_embedding(self, text): return embed(text)
        def _get_query_embedding(self, query): return embed(query)

    class Completer(MockLLM):
        def complete(self, prompt, formatted=False, **more):
            return CompletionResponse(text=read(prompt))

    Settings.tokenizer, Settings.llm, Settings.embed_model = str.split, Completer(), Embedder(13)
    return VectorStoreIndex([TextNode(text=text) for text in TEXTS]).as_query_engine()

def haystack():
    from haystack import Document, Pipeline, component
    from haystack.components.builders import AnswerBuilder, PromptBuilder
    from haystack.components.retrievers.in_memory import InMemoryEmbeddingRetriever
    from haystack.document_stores.in_memory import InMemoryDocumentStore

    @component
    class Generator:
        @component.output_types(replies=list[str])
        def run(self, prompt: str):
            return {"replies": [read(prompt)]}

    store = InMemoryDocumentStore()
    store.write_documents([Document(content=text, embedding=embed(text)) for text in TEXTS])
    template = "{% for each in documents %}{{ each.content }} {% endfor %}{{ query }}"
    steps = Pipeline()
    steps.add_component("search", InMemoryEmbeddingRetriever(store, top_k=2))
    steps.add_component("prompt", PromptBuilder(template, required_variables="*"))
    steps.add_component("model", Generator())
    steps.add_component("answers", AnswerBuilder())
    steps.connect("search.documents", "prompt.documents")
    steps.connect("search.documents", "answers.documents")
    steps.connect("prompt.prompt", "model.prompt")
    steps.connect("model.replies", "answers.replies")
    return lambda question: steps.run({"query": question, "query_embedding": embed(question)})

SYSTEMS = {
    "langchain": lambda: langchain().invoke,
    "langchain_async": lambda: langchain().ainvoke,
    "llama_index": lambda: llama_index().query,
    "haystack": haystack,
}

@pytest.fixture(params=SYSTEMS, scope="module")
def system(request):
    return SYSTEMS[request.param]()
"""


@pytest.mark.skipif("RAG_FRAMEWORKS" not in os.environ, reason=".ci/run installs the frameworks")
def test_langchain_llamaindex_and_haystack(doors, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.environ["RAG_FRAMEWORKS"], prepend=os.pathsep)
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "False")
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")
    doors.test(LIBRARIES, "'system'")
    result = doors.run("-p", "no:langsmith_plugin", concurrency=4, subprocess=True)
    assert result.ret == 0, result
    found = {}
    for name, summary in result.summary["candidates"].items():
        values = {figure["name"]: figure["value"] for figure in summary["metrics"]}
        found[name] = values[ACCURACY], values[HITS], values["pipeline.tokens.mean"]
    assert found == {
        "langchain": (0.75, 0.75, 32),
        "langchain_async": (0.75, 0.75, 32),
        "llama_index": (0.75, 0.75, None),
        "haystack": (0.75, 0.75, None),
    }


class Service(BaseHTTPRequestHandler):
    """Answers 503 to the first request about each odd door."""

    def do_POST(self):
        question = self.rfile.read(int(self.headers["Content-Length"])).decode()
        n = int(question.split()[-1][:-1])
        self.server.asked.append(n)
        self.send_response(503 if n % 2 and self.server.asked.count(n) == 1 else 200)
        self.end_headers()
        body = {"answer": f"code{n}x", "contexts": [f"Door {n} opens with code{n}x."]}
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.mark.parametrize("retries", [0, 1])
def test_an_http_service_that_is_busy_now_and_then(doors, retries):
    with ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        server.asked = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        code = f"""
        import httpx
        client = httpx.AsyncClient(trust_env=False, timeout=None)
        async def service(question):
            response = await client.post("http://127.0.0.1:{server.server_port}", content=question)
            return response.raise_for_status().json()
        """
        doors.test(code, "service")
        result = doors.run(concurrency=4, retries=retries)
        server.shutdown()
    assert len(server.asked) == 12 + 6 * retries
    assert (result.ret, result.metrics[ACCURACY]["n"]) == ((0, 12) if retries else (1, 6))
    assert ("503" in "".join(result.summary["problems"])) != bool(retries)
