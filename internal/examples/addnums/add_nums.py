#!/usr/bin/env python3
"""Adds and subtracts the x and y of the ini file given as the only argument."""

import configparser
import csv
import sys


def main(config_path):
    config = configparser.ConfigParser()
    with open(config_path, encoding="utf-8") as file:
        config.read_file(file)
    x = config.getint("DEFAULT", "x")
    y = config.getint("DEFAULT", "y")

    with open("AddNumResult.csv", "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["Addition", "Subtraction"], [x + y, x - y]])
    print("done")


if __name__ == "__main__":
    main(sys.argv[1])
