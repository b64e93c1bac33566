// A virtualised feed: only the posts near the viewport are in the page, and more load towards the end.
import { $, get, stamp } from "/shared/page.js";

const ROW = 148; // An article's height in site.css.
const OVERSCAN = 3;
const feed = $("[role=feed]");
const status = $("[role=status]");
const posts = [];
const mounted = new Map();
let cursor = "";
let loading = false;

function article(index) {
  const post = posts[index];
  const node = stamp("post", {
    ...post,
    handle: `@${post.handle}`,
    context: { pinned: "Pinned", repost: `${feed.dataset.account} reposted` }[post.kind] ?? null,
    replying: post.replying_to && `Replying to @${post.replying_to}`,
  });
  node.style.top = `${index * ROW}px`;
  node.ariaPosInSet = index + 1;
  node.ariaSetSize = -1;
  $(".avatar", node).dataset.letter = post.author[0];
  $("a", node).href = `/post/${post.id}`;
  $("time", node).dateTime = post.at;
  return node;
}

function draw() {
  const above = -feed.getBoundingClientRect().top;
  const first = Math.max(0, Math.floor(above / ROW) - OVERSCAN);
  const end = Math.min(posts.length, Math.ceil((above + innerHeight) / ROW) + OVERSCAN);
  for (const [index, node] of mounted) {
    if (index < first || index >= end) {
      node.remove();
      mounted.delete(index);
    }
  }
  for (let index = end - 1; index >= first; index--) {
    if (mounted.has(index)) continue;
    mounted.set(index, feed.insertBefore(article(index), mounted.get(index + 1) ?? null));
  }
  if (end === posts.length) load();
}

async function load() {
  if (loading || cursor === null) return;
  feed.ariaBusy = loading = true;
  status.textContent = "Loading posts…";
  const page = await get(feed.dataset.source, cursor ? { cursor } : {});
  posts.push(...page.posts);
  cursor = page.next;
  feed.style.height = `${posts.length * ROW}px`;
  feed.ariaBusy = loading = false;
  status.textContent = cursor === null ? "No more posts" : "";
  draw();
}

history.scrollRestoration = "manual";
addEventListener("scroll", draw);
addEventListener("resize", draw);
load();
