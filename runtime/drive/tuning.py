"""The constants that several parts of a drive share, with what each trades. `tracking/verdict.py` has its own table.

They were chosen on the simulator's tuning routes and on composed drives made of validation data.
"""

# Where a sign is: tracking/position.py

BOX_NOISE = 0.04
"""How far a box's edge is off, as a share of the sign, besides rounding. Less follows jitter; more reacts late."""
USUAL_SIGN_M = 0.7
"""A new sign is taken to be this wide until its growth says otherwise. It only matters for the first frames."""
USUAL_SPEED_M_S = 15.0
"""The speed that is assumed without a speed input. More forgets the limit sooner in a gap; less risks a missed sign."""
SPEED_CHANGE = 0.25
"""How much the closing speed may change in a second, as a share of the usual. More follows braking; less is calmer."""
SWERVE_RAD_S = 0.15
"""How much the camera's rate of turn may change in a second. More holds on in bends; less tells neighbours apart."""
MEASURED_SHARE = 0.25
"""The share of those two that remains when the vehicle reports its motion. Less trusts the sensors more."""
GATE_SIGMAS = 4.5
"""How far from a track's expected place a box may be. Less splits a track; more lets clutter into it."""

# What it shows: tracking/reading.py

MEMORY = 0.75
"""The weight of a track's past against its newest reading. More outvotes slips; less follows a sign that changes."""
CONFIRM_READINGS = 3
"""How many accepted readings confirm a sign. More stops false alarms; fewer serves slow cameras."""
CONFIRM_SCORE = 0.6
"""The fused score that confirms it. More stops weak readings; less lets an LED flicker."""
RIVAL_SCORE = 0.3
"""A class with this fused score is a serious candidate. Less gives unknown more often; more risks the wrong number."""
READABLE_PX = 22
"""A number must be read at this size at least once. More stops wheels and weights; less keeps distant signs."""
LEAST_READ_SHARE = 0.5
"""The share of such views in which a sign must be read. More stops weights and clutter; less keeps a sign in glare."""

# How long it is followed, and whether it is passed: tracking/tracker.py and tracking/outcomes.py

GLIMPSE_S = 0.5
"""How long a doubtful box is looked for. More bridges flicker; less costs fewer search windows."""
HIDDEN_S = 3.0
"""How long a sign may be hidden and come back. More outlasts a lorry; less keeps it apart from the next sign."""
FARTHEST_CONTACT_S = 8.0
"""A readable fixed sign is reached within this time, except in a queue. It tells driving from creeping."""
SAME_PLACE_M = 10.0
"""Signs within this distance along the road are passed together. More sees conflicts; less tells posts apart."""
STANDING_SPREAD_PER_S = 0.02
"""A picture that spreads more slowly than this is standing. Things 20 m away do so at 1.5 km/h."""

# The limit: limit/keeper.py and motion/odometer.py

UNSEEN_M = 18.0
"""A sign is readable over about this much road, so it must have enough frames. More risks a missed sign; less, gaps."""
FORGET_AFTER_S = 300.0
"""The default time, at the usual speed, for which a limit holds without a sign. More risks a turn that was not seen."""
TURN_DEG = 60.0
"""A change of heading by this much is a turn into another road. Less takes bends for turns; more misses forks."""
TURN_WITHIN_M = 25.0
"""It must happen within this distance, which only a slow vehicle can do. More takes tight bends for turns."""
CORNERING_SPEED_M_S = 7.0
"""The speed that is assumed for a turn without a speed input. Less takes bends for turns; more misses slow turns."""
