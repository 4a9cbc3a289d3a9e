"""[console]: the web console."""

from dicomnode.config.section import ListeningPort, Section


class ConsoleSettings(Section):
    port: ListeningPort = 8080
