"""The set-up screen and the labelling screen.

The labelling screen is built in three layers: `DashboardScreen` displays the study, `AnswerScreen` saves
answers, and `LabelScreen` binds the keys. Screens may import `views`, `forms` and `widgets`.
"""
