def may_be_legacy(text, version):
    return False


def modernise(context, version):
    pass
