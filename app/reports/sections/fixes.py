"""The fixes that were tried, ranked, or else those to try."""

from collapsescope.app.document import Document
from collapsescope.app.errors import printable
from collapsescope.app.reports.blocks import Block, Bullets, Code, Paragraph, table_of
from collapsescope.app.wording import advice, command
from collapsescope.app.wording.beside import institutions
from collapsescope.app.wording.recovery import candidates, fixes


def which_fix(document: Document) -> list[Block]:
    result = document.focus
    if ranking := fixes.compared(result):
        columns = fixes.columns(ranking)
        return [
            Paragraph(f"{fixes.which(result, ranking)} {fixes.ORDER}", "Which fix."),
            table_of(columns, list(columns)),
        ]
    # A copy with its texts withheld has no run file that trials could branch from.
    if not candidates.are_due(result) or document.metadata.withheld:
        return []
    opening, usual = candidates.usual(document.judged, result)
    if institutions.is_live(result):
        return [Paragraph(opening), Bullets(candidates.items(usual))]
    step, names = advice.branch_step(result), [usual[0].name]
    return [
        Paragraph(opening),
        Bullets(candidates.items(usual)),
        Code(
            printable(command.trials_command(document.judged, result, step, names, document.inputs))
        ),
        Paragraph(f"This command tests the first. {command.ABOUT_TEMPLATE}"),
    ]
