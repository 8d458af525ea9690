//! Forecasts of a real queue whose future is known, since the tests go on to run it.

mod cases;
mod site;
mod trials;
