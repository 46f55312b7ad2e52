"""Word lists for search."""

STOP_WORDS = frozenset(
    """a about after again all also am an and any anything are aren as at be because been before being both but by can
    could d did didn do does doesn doing don each else for from had has hasn have haven having he her here hers herself
    him himself his how i if in into is isn it its itself just let ll m me might more most much must my myself no nor
    not of on once only or other our ours please re s same shall she should so some something such t than that the
    their theirs them themselves then there these they this those to too us ve very was wasn we were what when where
    whether which while who whom whose why will with would you your yours yourself
    а без бы был была были было в во вот вы где да для до его ее если же за и из или к как когда ли мне мы на не нет но
    о об он она они от по почему при с со так то ты у уже что чтобы это этот я""".split()  # noqa: SIM905
)

# Words that a request to a coding agent may hold whatever it is about. They prove no relevance.
REQUEST_WORDS = """actually add already always bit change check code current currently e etc exactly explain file
    fix g get give go help know like look make maybe need new next now ok one quick really remember remind right say
    see seem show still sure take tell thing think try update use want way well work write
    добавь измени исправь можно надо нужно пожалуйста покажи посмотри почини сделай"""

# A stemmer strips endings, so it cannot connect these with their verb or noun.
_IRREGULAR = """become:became begin:began,begun break:broke,broken bring:brought build:built buy:bought catch:caught
    child:children choose:chose,chosen come:came draw:drew,drawn drive:drove,driven eat:ate,eaten fall:fell,fallen
    feel:felt find:found fly:flew,flown forget:forgot,forgotten freeze:froze,frozen get:got,gotten give:gave,given
    go:went,gone,goes grow:grew,grown hang:hung hear:heard hide:hid,hidden hold:held index:indices keep:kept
    know:knew,known lead:led learn:learnt lose:lost make:made mean:meant meet:met override:overrode,overridden pay:paid
    rebuild:rebuilt rewrite:rewrote,rewritten run:ran say:said see:saw,seen sell:sold send:sent show:shown
    speak:spoke,spoken spend:spent stick:stuck take:took,taken teach:taught tell:told think:thought throw:threw,thrown
    understand:understood win:won write:wrote,written"""


def _base_forms() -> dict[str, str]:
    found = {}
    for row in _IRREGULAR.split():
        base, forms = row.split(":")
        for form in forms.split(","):
            found[form] = base
    return found


BASE_FORMS = _base_forms()
