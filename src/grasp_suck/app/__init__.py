"""What an operator does with a cell, whatever carries the calls."""
