"""``inbox``."""

import argparse

from qadaemon.cli.listing import print_rows
from qadaemon.cli.options import Commands, actor_of, add_action, add_actions, natural, site_from


def register(commands: Commands) -> None:
    actions = add_actions(commands, "inbox", "list, assign, delete or dismiss images that gave no result")
    add_action(actions, "list", "list them, and count what was received and not kept", _list)
    assign = add_action(actions, "assign", "analyse a batch as a given phantom", _assign, reason=False)
    delete = add_action(actions, "delete", "delete a batch's unrecognised images for good", _delete, reason=False)
    for parser in (assign, delete):
        parser.add_argument("batch", type=natural, metavar="BATCH")
    assign.add_argument("phantom", metavar="PHANTOM", help="a phantom's ID, or a family")
    dismiss = add_action(actions, "dismiss", "clear a count of what was not kept", _dismiss, reason=False)
    dismiss.add_argument("entry", type=natural, metavar="ENTRY", help="its number in `qadaemon inbox list`")


def _list(args: argparse.Namespace) -> None:
    from qadaemon.reporting.words import moment
    from qadaemon.service.intake.inbox import list_inbox, list_skipped

    site = site_from(args)
    config = site.config
    rows = (
        (i.batch_id, moment(i.acquired_at, config.zone(i.scanner)), config.scanner_name(i.scanner), i.images, i.reason)
        for i in list_inbox(site)
    )
    print_rows(("Batch", "Acquired", "Scanner", "Images", "Why"), rows, empty="No stored images are in the inbox.")
    counts = (
        (each.id, each.sender, each.count, moment(each.last_at, config.zone()), each.reason)
        for each in list_skipped(site)
    )
    print_rows(
        ("Entry", "Not kept, from", "Count", "Last", "Why"), counts, empty="All that was received has been kept."
    )


def _assign(args: argparse.Namespace) -> None:
    from qadaemon.service.intake.importing import analyze_queued
    from qadaemon.service.intake.inbox import assign_phantom, list_inbox

    site = site_from(args)
    assign_phantom(site, args.batch, args.phantom, actor=actor_of(args), reason=args.reason)
    analyze_queued(site)
    left = [item.reason for item in list_inbox(site) if item.batch_id == args.batch]
    print(f"Batch {args.batch} stays in the inbox. {left[0]}" if left else f"Batch {args.batch} has been analysed.")


def _delete(args: argparse.Namespace) -> None:
    from qadaemon.service.intake.inbox import delete_images

    delete_images(site_from(args), args.batch, actor=actor_of(args), reason=args.reason)
    print(f"The unrecognised images of batch {args.batch} are deleted.")


def _dismiss(args: argparse.Namespace) -> None:
    from qadaemon.service.intake.inbox import dismiss_skipped

    dismiss_skipped(site_from(args), args.entry, actor=actor_of(args), reason=args.reason)
    print(f"Entry {args.entry} is dismissed.")
