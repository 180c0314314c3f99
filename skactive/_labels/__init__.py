"""The record of answers, the contract with the oracle, and the checks of input."""
