// A separate file, because the content security policy allows no inline script.
import start from "./viewer.js";

start();
