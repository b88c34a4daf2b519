"""The report as one HTML file, which needs no other."""

import base64
from html import escape

import cv2
import numpy as np

from .sweep import SAFE_SHARE, Curve, Report

_STYLE = """
body { font: 16px/1.45 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
main { display: grid; grid-template-columns: repeat(auto-fill, minmax(19em, 1fr)); gap: 1.2em }
section { border: 1px solid #ccc; border-radius: 6px; padding: 0 1em 1em }
h2 { font-size: 1.1em; margin-bottom: 0 } p { margin: .4em 0 } th { text-align: left }
td, th { padding-right: 1.5em } table { margin: 1em 0 } figure { margin: 0 }
figcaption, footer { font-size: .85em; color: #555 } footer { margin-top: 1.5em }
svg text { font-size: 11px; text-anchor: middle } .verdict { font-size: 1.25em }
"""
_TITLES = {"pybullet": "In PyBullet", "robot": "On your robot's profile"}
_LEFT, _RIGHT, _TOP, _BOTTOM = 48, 285, 18, 118


def page(name: str, report: Report) -> str:
    """The HTML of a report on the policy of that name."""
    trials = {"As trained": report.nominal} | {_TITLES[k]: t for k, t in report.others.items()}
    rows = "".join(f"<tr><th>{title}<td>{escape(str(trial))}" for title, trial in trials.items())
    sections = "".join(map(_section, sorted(report.curves, key=lambda curve: curve.mean_rate)))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Transfer report: {escape(name)}</title><style>{_STYLE}</style>
<h1>Transfer report: {escape(name)}</h1>
<p class="verdict">{escape(report.verdict)}</p><table>{rows}</table><main>{sections}</main>
<footer>Each point is {report.nominal.episodes} episodes on the same seeds, with its 95% interval.
One factor changes at a time, on top of the usual randomisation, and the policy is not told. The
hollow point is as trained. Green is the safe range, where success stays at {SAFE_SHARE:.0%} of that
or more. On a robot, the bridge corrects the gains, tilt and field of view that its profile states.
It cannot correct height or latency.</footer></html>
"""


def _section(curve: Curve) -> str:
    factor, (low, high) = curve.factor, curve.safe_range
    safe = f"from {low:.3g} to {factor.text(high)}" if low < high else f"only at {factor.text(low)}"
    text = f"Safe {safe}."
    if curve.robot_value is not None:
        side = "inside" if low <= curve.robot_value <= high else "outside"
        text += f" Your robot's {factor.text(curve.robot_value)} is {side} that."
    for refused, why in curve.refusals.items():
        text += escape(f" At {factor.text(refused)} it was {why}.")
    value, worst = min(curve.trials.items(), key=lambda item: item[1].rate)
    failure = "" if worst.failure is None else _figure(worst.failure, factor.text(value))
    title = factor.name.capitalize()
    return f"<section><h2>{title}</h2><p>{text}</p>{_chart(curve)}{failure}</section>"


def _figure(picture: np.ndarray, value: str) -> str:
    data = base64.b64encode(cv2.imencode(".jpg", picture[..., ::-1])[1]).decode()
    caption = f"The last frame of a failure at {value}"
    image = f'<img alt="{caption}" src="data:image/jpeg;base64,{data}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _chart(curve: Curve) -> str:
    values = sorted(curve.trials)
    shown = values if curve.robot_value is None else [*values, curve.robot_value]

    def x(value: float) -> float:
        return round(float(np.interp(value, (min(shown), max(shown)), (_LEFT, _RIGHT))), 1)

    def y(rate: float) -> float:
        return round(_BOTTOM + rate * (_TOP - _BOTTOM), 1)

    low, high = map(x, curve.safe_range)
    parts = [f'<path d="M{low - 4} {_TOP}H{high + 4}V{_BOTTOM}H{low - 4}" fill="#d9f0d9"/>']
    for rate in (0, 0.5, 1):
        parts.append(f'<path d="M{_LEFT - 8} {y(rate)}H{_RIGHT + 8}" stroke="#ddd"/>')
        parts.append(f'<text x="18" y="{y(rate) + 4}">{rate:.0%}</text>')
    line = " ".join(f"{x(value)},{y(curve.trials[value].rate)}" for value in values)
    parts.append(f'<polyline points="{line}" fill="none" stroke="#1f5fa8" stroke-width="2"/>')
    for value in values:
        trial, fill = curve.trials[value], "white" if value == curve.factor.nominal else "#1f5fa8"
        bottom, top = map(y, trial.interval)
        parts += [
            f'<path d="M{x(value)} {bottom}V{top}" stroke="#8fb0d6"/>',
            f'<circle cx="{x(value)}" cy="{y(trial.rate)}" r="4" fill="{fill}" stroke="#1f5fa8">',
            f"<title>{escape(str(trial))}</title></circle>",
            f'<text x="{x(value)}" y="{_BOTTOM + 16}">{value:.3g}</text>',
        ]
    if curve.robot_value is not None:
        at = x(curve.robot_value)
        parts.append(
            f'<path d="M{at} {_TOP - 5}V{_BOTTOM}" stroke="#c4400c" stroke-dasharray="4"/>'
        )
        parts.append(f'<text x="{at}" y="10" fill="#c4400c">yours</text>')
    label = f"Success against {curve.factor.name}"
    return f'<svg viewBox="0 0 305 140" role="img" aria-label="{label}">{"".join(parts)}</svg>'
