from __future__ import annotations


def add_doc_and_signature(function):
    return function
