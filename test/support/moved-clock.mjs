// Preloaded into a process, this moves its clock an hour ahead for each SIGUSR2.
const { now } = Date;
let hours = 0;
Date.now = () => now() + hours * 3_600_000;
process.on('SIGUSR2', () => console.log(`The clock is ${++hours} h ahead.`));
