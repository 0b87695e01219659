package controllers

// RunWithClock is Run with an injected clock.
var RunWithClock = run
