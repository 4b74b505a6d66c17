"""The dashboard's web server, and the widgets that its pages share."""
