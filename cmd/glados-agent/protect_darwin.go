package main

import "golang.org/x/sys/unix"

func denyDebuggers() error { return unix.PtraceDenyAttach() }

func runningImage(binary string) string { return binary }

func nameProcess() {}
