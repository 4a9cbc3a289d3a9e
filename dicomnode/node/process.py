"""Starts one worker process."""

from multiprocessing.connection import Connection

from dicomnode.child import Child
from dicomnode.config import Config
from dicomnode.methods.configured import MethodLoader


def start_worker(config: Config, load_method: MethodLoader) -> Child:
    return Child(_work, config, load_method, threads=config.workers.threads_each)


def _work(pipe: Connection, config: Config, load_method: MethodLoader) -> None:
    from dicomnode.node.worker import work  # heavy, and only this process needs it

    work(pipe, config, load_method)
