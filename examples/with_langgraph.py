"""A pipeline under a LangGraph agent: python with_langgraph.py "TASK"."""

import base64
import sys
from pathlib import Path

from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import solpi


def read(path: str) -> str:
    """Read a file."""
    return Path(Path(path).name).read_text()


def adapted(tool: solpi.Tool) -> StructuredTool:
    def run(**arguments):
        parts = list(tool.invoke(arguments))
        blocks = [{"type": "text", "text": "\n".join(part.shown for part in parts)}]
        for image in filter(None, (part.image for part in parts)):
            data = base64.b64encode(image.data).decode()
            blocks.append({"type": "image", "base64": data, "mime_type": image.media_type})
        return blocks

    return StructuredTool(
        name=tool.name, description=tool.description, args_schema=tool.schema, func=run
    )


with solpi.Saver("anthropic", pipeline="scene") as saver:
    tools = [read, *map(adapted, saver.tools)]
    model = ChatAnthropic(model="claude-sonnet-5-6", base_url=saver.serve(), streaming=True)
    model = model.bind_tools(tools, cache_control={"type": "ephemeral"})

    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    state = graph.compile().invoke({"messages": [sys.argv[1]]}, {"recursion_limit": 200})
    print(state["messages"][-1].text)
