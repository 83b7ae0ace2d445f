"""The engines that execute a network, behind one interface."""
