"""What came in and gave no result: to look at, assign to a phantom, or delete."""

import streamlit as st

from qadaemon.errors import InputError, NotFoundError
from qadaemon.reporting.blocks import Banner, Facts, Heading, Table, Text
from qadaemon.reporting.listings import link
from qadaemon.reporting.words import moment
from qadaemon.service.intake import inbox
from qadaemon.service.intake.inbox import InboxItem
from qadaemon.ui import forms, widgets
from qadaemon.ui.choices import asked_id
from qadaemon.ui.context import current_site

site = current_site()


def acquired(item: InboxItem) -> str:
    return moment(item.acquired_at, site.config.zone(item.scanner))


def show_list(items: list[InboxItem]) -> None:
    rows = [
        (
            link(acquired(item), "inbox", id=item.batch_id),
            site.config.scanner_name(item.scanner),
            item.protocol,
            str(item.images),
            item.reason,
        )
        for item in items
    ]
    lost = {each.id: each for each in inbox.list_skipped(site) if each.in_inbox}
    if rows:
        widgets.show(Table(("Acquired", "Scanner", "Protocol", "Images", "Why it is here"), rows, (3,), wide=4))
    elif not lost:
        widgets.show(Banner("muted", "The inbox is empty"))
    if not lost:
        return
    counts = [
        (moment(each.last_at, site.config.zone()), each.sender, str(each.count), each.reason) for each in lost.values()
    ]
    widgets.show(
        Heading("Images that could not be kept"), Table(("Last", "From", "Images", "Why"), counts, (2,), wide=3)
    )
    if forms.may_change():
        with forms.form("dismiss"):
            chosen = st.selectbox(
                "Entry", list(lost), format_func=lambda key: f"{lost[key].sender}: {lost[key].reason}"
            )
            forms.submit({"Dismiss": lambda actor, why: inbox.dismiss_skipped(site, chosen, actor=actor, reason=why)})


def offer_look(batch_id: int) -> None:
    def look(actor: str, _: str) -> None:
        st.session_state["preview"] = inbox.preview(site, batch_id, actor=actor)

    with forms.form(f"look-{batch_id}"):
        widgets.show(Text("These images may show a patient, so each look is recorded in the audit trail."))
        forms.submit({"Show an image": look}, why=None)
    if (levels := st.session_state.pop("preview", None)) is not None:
        st.image(levels, width=480, output_format="PNG", alt="The middle image")


def offer_assignment(batch_id: int) -> None:
    families = {each.family: f"Any {each.family}" for each in site.phantoms.values() if each.family}
    names = {"": "None: just try again"} | {key: each.name for key, each in site.phantoms.items()} | families
    with forms.form(f"assign-{batch_id}"):
        phantom = st.selectbox("Phantom", list(names), format_func=names.__getitem__, width=420)

        def assign(actor: str, why: str) -> None:
            inbox.assign_phantom(site, batch_id, phantom or None, actor=actor, reason=why)
            st.query_params.clear()

        forms.submit({"Analyse again": assign})


def offer_deletion(batch_id: int) -> None:
    with forms.form(f"delete-{batch_id}"):
        sure = st.checkbox("I know that they cannot be brought back")

        def delete(actor: str, why: str) -> None:
            if not sure:
                raise InputError("Tick the box to confirm.")
            inbox.delete_images(site, batch_id, actor=actor, reason=why)
            st.query_params.clear()

        forms.submit({"Delete the images": delete}, why="Why (name no patient)")


def show_item(item: InboxItem) -> None:
    scanner = site.config.scanner_name(item.scanner)
    facts = [
        ("Scanner", scanner),
        ("Acquired", acquired(item)),
        ("Protocol", item.protocol),
        ("Images", str(item.images)),
    ]
    widgets.show(Banner("warn", "No result", [item.reason]), Facts(facts))
    if forms.may_change():
        offers = (offer_look, offer_assignment, offer_deletion)
        for tab, offer in zip(st.tabs(["Look", "Assign a phantom", "Delete"]), offers, strict=True):
            with tab:
                offer(item.batch_id)


widgets.title("Inbox", "Images that were not recognised, or could not be analysed.")
items = inbox.list_inbox(site)
if (asked := asked_id()) is None:
    show_list(items)
elif found := next((item for item in items if item.batch_id == asked), None):
    show_item(found)
else:
    raise NotFoundError("These images are no longer in the inbox.")
