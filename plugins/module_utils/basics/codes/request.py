"""Findings about the request and the host."""

from __future__ import annotations

from .entry import fatal, warning

REQUEST = {
    "invalid_setting": fatal("A variable or option has a value that cannot be used.", "Correct the value."),
    "no_hosts": fatal(
        "The run has no host to work on.", "Add hosts to the group gpu_nodes, or name others with -e gpu_hosts=PATTERN."
    ),
    "controller_incomplete": fatal(
        "The controller lacks a program or library that this run needs.",
        "Install the collection's requirements.txt with pip, and Helm 3.13 or later, where Ansible runs.",
    ),
    "host_unreachable": fatal("The host did not answer.", "Check its power, network and SSH access."),
    "connection_failed": fatal(
        "Ansible reached the host, but got no result from it.", "Check sudo, and that it has Python 3.9 or later."
    ),
    "not_root": fatal("This needs root on the host.", "Run with become, or connect as root."),
    "system_unsupported": fatal(
        "No package source is known for this operating system.", "Use a system from the support table."
    ),
    "no_gpu": fatal(
        "The host has no NVIDIA GPU on its PCI bus.",
        "Take the host out of the group; if it should have a GPU, check the card's seating and power.",
    ),
    "record_unreadable": fatal(
        "A file that the collection keeps on the host is damaged, or is of a newer release.",
        "Use the release that wrote it, or a later one.",
    ),
    "variable_misspelt": warning("No role of this collection reads that variable.", "Correct its name."),
    "variable_ignored": warning(
        "That variable belongs to NVIDIA's own driver role, and has no effect here.", "Use its equivalent."
    ),
    "setting_without_effect": warning(
        "That changes nothing in this run. This warning never fails a host.",
        "Set what it depends on, or remove it.",
    ),
    "host_locked": fatal("Another run is changing this host.", "Let it finish, then run again."),
    "internal_error": fatal("The collection met a case that it does not handle.", "Please report it, with this text."),
    "command_failed": fatal("A command or file operation failed.", "Fix the cause that is quoted, then run again."),
}
