"""Prints config/grafana/dashboard.json. Grafana's own builders hold it to Grafana's schema."""

import itertools
import re

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as style
from grafana_foundation_sdk.models import dashboard as model
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

Panel = stat.Panel | table.Panel | timeseries.Panel

_SOURCE = style.DataSourceRef(type_val="prometheus", uid="${source}")
_METRIC = re.compile(r"\b(up|ALERTS|(?:carril|process)_\w+)(?:\{(.*?)\})?")
_NODE = "{{instance}}"
_PARTITION = "{{topic}}-{{partition}}"
_GROUP = "{{group}}"
_DISK_USED = "1 - carril_disk_available_bytes / carril_disk_size_bytes"
_RECORDS_IN = "rate(carril_partition_produced_records_total[])"


def query(expression: str) -> prometheus.Dataquery:
    """Narrows every metric to the chosen cluster, and gives `[]` Grafana's window for rates."""

    def narrowed(metric: re.Match[str]) -> str:
        return metric[1] + "{" + ", ".join(filter(None, ['job="$job"', metric[2]])) + "}"

    expression = _METRIC.sub(narrowed, expression).replace("[]", "[$__rate_interval]")
    return prometheus.Dataquery().expr(expression).datasource(_SOURCE)


def figure(
    title: str, meaning: str, expression: str, unit: str = "none", **colors: float | None
) -> stat.Panel:
    """Each color is given with the value at which it begins, the lowest with None."""
    steps = [model.Threshold(value=start, color=color) for color, start in colors.items()]
    return (
        stat.Panel()
        .title(title)
        .description(meaning)
        .with_target(query(expression).ref_id("A").instant())
        .unit(unit)
        .thresholds(dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(style.BigValueColorMode.BACKGROUND)
        .graph_mode(style.BigValueGraphMode.NONE)
        .span(3)
        .height(4)
    )


def chart(title: str, meaning: str, unit: str, lines: dict[str, str]) -> timeseries.Panel:
    """`lines` has each query under its legend."""
    legend = common.VizLegendOptions().show_legend(True).placement(style.LegendPlacement.BOTTOM)
    tooltip = common.VizTooltipOptions().mode(style.TooltipDisplayMode.MULTI)
    panel = (
        timeseries.Panel()
        .title(title)
        .description(meaning)
        .unit(unit)
        .min(0)
        .fill_opacity(10)
        .show_points(style.VisibilityMode.NEVER)
        .legend(legend.display_mode(style.LegendDisplayMode.LIST))
        .tooltip(tooltip.sort(style.SortOrder.DESCENDING))
        .span(8)
        .height(8)
    )
    for letter, (name, expression) in zip("ABCD", lines.items(), strict=False):
        panel.with_target(query(expression).ref_id(letter).legend_format(name).range())
    return panel


def alerts() -> table.Panel:
    firing = query('ALERTS{alertstate="firing"}').ref_id("A").instant()
    hidden = dict.fromkeys(["Time", "Value", "__name__", "alertstate", "job"], True)
    columns = {"excludeByName": hidden, "indexByName": {"severity": 0, "alertname": 1}}
    return (
        table.Panel()
        .title("Firing alerts")
        .description("Prometheus's Alerts page says what to do about each.")
        .with_target(firing.format(PromQueryFormat.TABLE))
        .with_transformation(model.DataTransformerConfig(id_val="organize", options=columns))
        .no_value("None")
        .span(24)
        .height(5)
    )


def health() -> list[Panel]:
    return [
        figure(
            "Nodes down",
            "Nodes that do not answer a scrape.",
            "sum(1 - up)",
            green=None,
            red=1,
        ),
        figure(
            "Controller",
            "Whether any node reaches a controller. Without one, no failed leader is replaced.",
            "max(carril_quorum_has_leader)",
            "bool_yes_no",
            red=None,
            green=1,
        ),
        figure(
            "Offline",
            "Partitions without a leader, which can be neither written nor read.",
            "max(carril_offline_partitions)",
            green=None,
            red=1,
        ),
        figure(
            "Refusing writes",
            "Partitions with fewer replicas in sync than min.insync.replicas.",
            "sum(carril_under_min_isr_partitions)",
            green=None,
            red=1,
        ),
        figure(
            "Under-replicated",
            "Partitions with a replica that is down or behind.",
            "sum(carril_under_replicated_partitions)",
            green=None,
            orange=1,
        ),
        figure(
            "Longest lag",
            "The age of the oldest record that a group with members has not committed.",
            "max(carril_group_max_lag_seconds * (carril_group_members > bool 0))",
            "s",
            green=None,
            orange=60,
            red=300,
        ).no_value("No groups"),
        figure(
            "Busiest node",
            "Its traffic over the mean of the nodes. 1 is an even share.",
            "max(carril_node_imbalance_ratio)",
            "suffix:x",
            green=None,
            orange=1.5,
        ).decimals(2),
        figure(
            "Fullest disk",
            "A node refuses writes once its disk is full.",
            f"max({_DISK_USED})",
            "percentunit",
            green=None,
            orange=0.85,
            red=0.95,
        ).decimals(0),
        alerts(),
    ]


def traffic() -> list[Panel]:
    produces = 'sum by (le) (rate(carril_request_duration_seconds_bucket{api="Produce"}[]))'
    return [
        chart(
            "Bytes in",
            "From producers, after compression, by the node that leads.",
            "binBps",
            {_NODE: "sum by (instance) (rate(carril_partition_produced_bytes_total[]))"},
        ),
        chart(
            "Bytes out",
            "To consumers. Traffic between replicas is not counted.",
            "binBps",
            {_NODE: "sum by (instance) (rate(carril_partition_consumed_bytes_total[]))"},
        ),
        chart(
            "Records in, top topics",
            "The ten topics that get the most records.",
            "cps",
            {"{{topic}}": f"topk(10, sum by (topic) ({_RECORDS_IN}))"},
        ),
        chart(
            "Produce latency",
            "From a request's arrival to its answer, with the wait for replicas.",
            "s",
            {f"p{p}": f"histogram_quantile({p / 100}, {produces})" for p in (50, 99)},
        ),
        chart(
            "Requests",
            "The busiest APIs.",
            "reqps",
            {"{{api}}": "topk(8, sum by (api) (rate(carril_requests_total[])))"},
        ),
        chart(
            "Errors",
            "Error codes in replies. A few are normal when leaders move or groups rebalance.",
            "cps",
            {"{{api}} {{error}}": "sum by (api, error) (rate(carril_request_errors_total[]))"},
        ).no_value("None"),
    ]


def skew() -> list[Panel]:
    return [
        chart(
            "Share of the load",
            "Each node's traffic over the mean. The balancer brings these towards 1.",
            "suffix:x",
            {_NODE: "carril_node_imbalance_ratio"},
        ),
        chart(
            "Hottest partitions",
            "The ten that get the most records.",
            "cps",
            {_PARTITION: f"topk(10, sum by (topic, partition) ({_RECORDS_IN}))"},
        ),
        chart(
            "Hottest keys",
            "The part of a partition's records that one key has. `carril hot` names the key.",
            "percentunit",
            {_PARTITION: "topk(10, carril_partition_hottest_key_share)"},
        ).no_value("No key stands out"),
        chart(
            "Leaders",
            "The partitions that each node leads.",
            "short",
            {_NODE: "carril_leaders"},
        ).span(12),
        chart(
            "Balancer",
            "`carril balance history` gives the reason for each decision.",
            "short",
            {
                "decisions": "max(changes(carril_balancer_latest_decision[]))",
                "partitions moving": "max(carril_balancer_moving_partitions)",
                "paused": "max(carril_balancer_paused)",
            },
        ).span(12),
    ]


def groups() -> list[Panel]:
    def top(title: str, meaning: str, unit: str, expression: str) -> timeseries.Panel:
        lines = {_GROUP: f"topk(10, sum by (group) ({expression}))"}
        return chart(title, meaning, unit, lines).no_value("No groups").span(12)

    return [
        top(
            "Lag in time",
            "How long ago the oldest record that the group has not committed arrived.",
            "s",
            "carril_group_max_lag_seconds",
        ),
        top(
            "Lag in records",
            "Records beyond the group's committed offsets.",
            "short",
            "carril_group_lag_records",
        ),
        top(
            "Consumption",
            "The rate at which committed offsets advance.",
            "cps",
            "carril_group_total_consumption_records_per_second",
        ),
        top(
            "Rebalances",
            "Within the last five minutes.",
            "short",
            "increase(carril_group_rebalances_total[5m])",
        ),
    ]


def replication() -> list[Panel]:
    return [
        chart(
            "Partitions in trouble",
            "All three should be zero.",
            "short",
            {
                "offline": "max(carril_offline_partitions)",
                "refusing writes": "sum(carril_under_min_isr_partitions)",
                "under-replicated": "sum(carril_under_replicated_partitions)",
            },
        ),
        chart(
            "Follower lag",
            "The records that each node lacks. One that keeps rising is down or too slow.",
            "short",
            {"node {{follower}}": "sum by (follower) (carril_partition_follower_lag_records)"},
        ),
        chart(
            "Changes",
            "Within the last five minutes. Without restarts, they point to a slow node or network.",
            "short",
            {
                "replicas fell out of sync": "sum(increase(carril_isr_shrinks_total[5m]))",
                "replicas caught up": "sum(increase(carril_isr_expansions_total[5m]))",
                "controller elections": "max(changes(carril_quorum_term[5m]))",
            },
        ),
    ]


def pipelines() -> list[Panel]:
    return [
        chart(
            "Route throughput",
            "Records copied to each route's target.",
            "cps",
            {"{{route}}": "sum by (route) (rate(carril_route_records_total[]))"},
        ).no_value("No routes"),
        chart(
            "Route lag",
            "Records that each route has yet to copy.",
            "short",
            {"{{route}}": "sum by (route) (carril_route_lag_records)"},
        ).no_value("No routes"),
        chart(
            "Spread keys",
            "Keys that are hot enough to go to several partitions now.",
            "short",
            {"{{route}}": "sum by (route) (carril_route_spread_keys)"},
        ).no_value("No routes"),
        chart(
            "Transactions",
            "Those that timed out are among the aborted.",
            "cps",
            {
                ending.replace("_", " "): f"sum(rate(carril_transactions_{ending}_total[]))"
                for ending in ("committed", "aborted", "timed_out")
            },
        ),
        chart(
            "Oldest open transaction",
            "read_committed consumers and routes wait for it.",
            "s",
            {_NODE: "carril_transactions_oldest_seconds"},
        ),
        chart(
            "Compaction backlog",
            "Some backlog is normal, but it should not keep growing.",
            "bytes",
            {_NODE: "carril_cleaner_backlog_bytes"},
        ),
    ]


def machines() -> list[Panel]:
    return [
        chart(
            "CPU",
            "100% is one core.",
            "percentunit",
            {_NODE: "rate(process_cpu_seconds_total[])"},
        ),
        chart(
            "Memory",
            "Without the page cache, which the kernel can drop.",
            "bytes",
            {_NODE: "carril_anonymous_memory_bytes"},
        ),
        chart(
            "Disk used",
            "Of the data directory's volume.",
            "percentunit",
            {_NODE: _DISK_USED},
        ).max(1),
        chart(
            "Largest topics",
            "With all their replicas. Lower retention here to free a disk.",
            "bytes",
            {"{{topic}}": "topk(10, sum by (topic) (carril_partition_size_bytes))"},
        ),
        chart(
            "Connections",
            "Of Kafka clients.",
            "short",
            {_NODE: "carril_connections"},
        ),
        chart(
            "Clients held back",
            "By max.connections, by ACLs and by quotas.",
            "cps",
            {
                "connections refused": "sum(rate(carril_connections_refused_total[]))",
                "operations denied": "sum(rate(carril_denials_total[]))",
                "requests throttled": "sum(rate(carril_quota_throttled_requests_total[]))",
            },
        ),
    ]


def render() -> str:
    clusters = dashboard.QueryVariable("job").label("Cluster").datasource(_SOURCE)
    clusters.query("label_values(carril_build_info, job)")
    board = (
        dashboard.Dashboard("Carril")
        .uid("carril")
        .tags(["carril", "kafka"])
        .time("now-1h", "now")
        .refresh("30s")
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("source").label("Source").type("prometheus"))
        .with_variable(clusters.refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED))
    )
    rows = {
        "Health": health(),
        "Traffic": traffic(),
        "Skew and balancing": skew(),
        "Consumer groups": groups(),
        "Replication": replication(),
        "Routes, transactions and compaction": pipelines(),
        "Nodes": machines(),
    }
    ids = itertools.count(1)
    for title, panels in rows.items():
        board.with_row(dashboard.Row(title).id(next(ids)))
        for panel in panels:
            board.with_panel(panel.id(next(ids)).datasource(_SOURCE))
    return JSONEncoder(indent=2).encode(board.build()) + "\n"


if __name__ == "__main__":
    print(render(), end="")
