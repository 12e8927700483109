"""The notebooks and the example ops. `opkit lab` copies them to a folder of yours."""
