// More rows than a grid draws at once, with prices in another order than names.
export const stock = Array.from({ length: 300 }, (_, n) => ({ name: `Item ${n}`, price: (n * 7) % 300, note: "none" }));
